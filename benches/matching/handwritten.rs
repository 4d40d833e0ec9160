//! Specialised matchers: the practical floor. Dense key array, 16-byte events, every match's ts list hashed.

#[derive(Clone, Copy)]
pub struct E {
    pub ts: u64,
    pub key: u32,
    pub ty: u8,
    pub v: u8,
}
#[derive(Default, Clone, Copy)]
pub struct Out {
    pub n: u64,
    pub sum: u64,
}
#[inline(always)]
pub fn h(h: u64, ts: u64) -> u64 {
    let x = (h ^ ts).wrapping_mul(0x9E3779B97F4A7C15);
    x ^ (x >> 32)
}
impl Out {
    #[inline(always)]
    pub fn add(&mut self, x: u64) {
        self.n += 1;
        self.sum = self.sum.wrapping_add(x)
    }
}
pub fn w1(ev: &[E]) -> Out {
    // shift-and
    let (mut o, mut s) = (Out::default(), vec![(0u8, 0u64, 0u64); 1000]);
    for e in ev {
        let k = &mut s[e.key as usize];
        let m = ((e.ty == b'A') & (e.v > 50)) as u8 | ((e.ty == b'B') as u8) << 1 | ((e.ty == b'C') as u8) << 2;
        let b = (k.0 << 1 | 1) & m;
        if b & 4 != 0 {
            o.add(h(h(h(1, k.1), k.2), e.ts))
        }
        *k = (b, k.2, e.ts);
    }
    o
}
pub fn w2(ev: &[E]) -> Out {
    let (mut o, mut s) = (Out::default(), vec![(Vec::<(u64, u8)>::new(), Vec::<(u64, u64, u8)>::new()); 1000]);
    for e in ev {
        let (a, ab) = &mut s[e.key as usize];
        match e.ty {
            b'A' => a.push((e.ts, e.v)),
            b'B' => a.retain(|r| {
                e.ts - r.0 < 10000
                    && (e.v <= r.1 || {
                        ab.push((r.0, e.ts, e.v));
                        false
                    })
            }),
            b'C' => ab.retain(|r| {
                e.ts - r.0 < 10000
                    && (e.v <= r.2 || {
                        o.add(h(h(h(1, r.0), r.1), e.ts));
                        false
                    })
            }),
            _ => {}
        }
    }
    o
}
pub fn w3(ev: &[E]) -> Out {
    // keep only the window's As and Bs; enumerate lazily at C, O(1) per match
    fn go(p: u64, bs: &[u64], c: u64, o: &mut Out) {
        for (i, &b) in bs.iter().enumerate() {
            let q = h(p, b);
            o.add(h(q, c));
            if i + 1 < bs.len() {
                go(q, &bs[i + 1..], c, o)
            }
        }
    }
    let (mut o, mut s) = (Out::default(), vec![(Vec::<u64>::new(), Vec::<u64>::new()); 1000]);
    for e in ev {
        let (a, b) = &mut s[e.key as usize];
        match e.ty {
            b'A' => a.push(e.ts),
            b'B' => b.push(e.ts),
            b'C' => {
                a.retain(|t| e.ts - t < 20000);
                b.retain(|t| e.ts - t < 20000);
                let mut j = 0;
                for &t in a.iter() {
                    while j < b.len() && b[j] < t {
                        j += 1
                    }
                    go(h(1, t), &b[j..], e.ts, &mut o)
                }
            }
            _ => {}
        }
    }
    o
}
pub fn w3count(ev: &[E]) -> Out {
    // count only, no enumeration
    let (mut o, mut s) = (Out::default(), vec![(Vec::<(u64, u32)>::new(), 0u32); 1000]);
    for e in ev {
        let (a, nb) = &mut s[e.key as usize];
        match e.ty {
            b'A' => a.push((e.ts, *nb)),
            b'B' => *nb += 1,
            b'C' => a.retain(|r| {
                e.ts - r.0 < 20000 && {
                    o.n += (1u64 << (*nb - r.1)) - 1;
                    true
                }
            }),
            _ => {}
        }
    }
    o
}
pub fn w4(ev: &[E]) -> Out {
    let (mut o, mut s) = (Out::default(), vec![Vec::<(u64, u8)>::new(); 1000]);
    for e in ev {
        let a = &mut s[e.key as usize];
        match e.ty {
            b'A' => a.push((e.ts, e.v)),
            b'D' => a.clear(),
            b'C' => a.retain(|r| {
                e.ts - r.0 < 10000
                    && (e.v <= r.1 || {
                        o.add(h(h(1, r.0), e.ts));
                        false
                    })
            }),
            _ => {}
        }
    }
    o
}
