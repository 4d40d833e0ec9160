//! One node of Apache Kafka on loopback, run by `.ci/kafka/broker`.

use std::{
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    path::PathBuf,
    pin::pin,
    process::{Child, Command, Stdio},
    task::{Context, Poll, Waker},
    thread,
    time::Duration,
};

/// It ends when this is dropped, or with the process, however that ends.
#[cfg_attr(not(feature = "kafka-tls"), allow(dead_code, reason = "the secure port needs that feature"))]
pub struct Node {
    pub address: String,
    /// Takes the user `ada` with the password `lovelace`.
    pub secure_address: String,
    pub certificate: PathBuf,
    script: Child,
}

pub fn script(name: &str) -> Command {
    Command::new(format!("{}/../.ci/kafka/{name}", env!("CARGO_MANIFEST_DIR")))
}

impl Node {
    pub fn start() -> Self {
        let sockets = [(); 3].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        let ports = sockets.map(|socket| socket.local_addr().unwrap().port().to_string());
        let script = script("broker").args(&ports).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let [address, secure_address, _] = ports.map(|port| format!("127.0.0.1:{port}"));
        let mut node = Self { address, secure_address, certificate: PathBuf::new(), script };
        node.certificate = node.wait().join("certificate.pem");
        node
    }

    fn wait(&mut self) -> PathBuf {
        let folder = BufReader::new(self.script.stdout.as_mut().unwrap()).lines().next();
        folder.expect("the broker has not started").unwrap().into()
    }

    /// Carries out `stop` or `start`.
    pub fn order(&mut self, order: &str) {
        writeln!(self.script.stdin.as_ref().unwrap(), "{order}").unwrap();
        self.wait();
    }
}

impl Drop for Node {
    /// Waiting closes the script's input first.
    fn drop(&mut self) {
        _ = self.script.wait();
    }
}

/// Waits for an answer of rdkafka's admin client.
pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    let mut future = pin!(future);
    loop {
        match future.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
            Poll::Ready(answer) => return answer,
            Poll::Pending => thread::sleep(Duration::from_millis(5)),
        }
    }
}
