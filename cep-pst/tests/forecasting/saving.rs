//! Model files, and the saved state of a forecaster.

use cep_automata::{
    Rules,
    matcher::{Matcher, Options},
};
use cep_core::envelope::{Format, reseal};
use cep_pst::{Forecaster, Model};

use crate::harness::{FULL, Run, tanks, trainer};

fn lines(model: &Model) -> Vec<String> {
    let mut run = Run::new(model);
    run.push(&tanks(300, 2), 0..300);
    run.lines()
}

#[test]
fn a_model_forecasts_the_same_after_saving() {
    let model = trainer(FULL, "4").fit_batches(&[tanks(2000, 1)]).unwrap();
    assert_eq!(lines(&model), lines(&Model::from_bytes(&model.to_bytes().unwrap()).unwrap()));
    assert_eq!(lines(&model), lines(&serde_json::from_str(&serde_json::to_string(&model).unwrap()).unwrap()));
}

#[test]
fn a_file_of_format_1_still_forecasts() {
    let mut run = Run::new(&Model::from_bytes(include_bytes!("full-v1.model")).unwrap());
    run.push(&tanks(1000, 2), 0..1000);
    assert!(run.log.forecaster.score(run.matcher.clock()).mcc() > Some(0.7));
}

#[test]
fn a_saved_forecaster_goes_on_as_if_it_had_not_stopped() {
    const STATE: Format = Format::new("state", 1);
    let (model, stream) = (trainer(FULL, "1m").fit_batches(&[tanks(2000, 1)]).unwrap(), tanks(300, 2));
    let (mut whole, mut resumed) = (Run::new(&model), Run::new(&model));
    whole.push(&stream, 0..300);
    resumed.push(&stream, 0..111);
    resumed.log.forecaster = STATE.open(&STATE.seal(&resumed.log.forecaster).unwrap()).unwrap();
    resumed.push(&stream, 111..300);
    assert_eq!(whole.lines(), resumed.lines());
    assert_eq!(whole.log.forecaster.score(whole.matcher.clock()), resumed.log.forecaster.score(whole.matcher.clock()));
}

#[test]
fn damage_is_refused_or_harmless() {
    let bytes = include_bytes!("full-v1.model");
    let (rules, stream) = (Rules::parse(FULL).unwrap(), tanks(40, 2));
    assert!(Model::from_bytes(&bytes[..bytes.len() / 2]).unwrap_err().to_string().contains("truncated"));
    for (index, change) in (32..bytes.len() - 4).step_by(3).zip([1, 0x7f].into_iter().cycle()) {
        let mut damaged = bytes.to_vec();
        damaged[index] ^= change;
        assert!(Model::from_bytes(&damaged).is_err());
        // Behind a mended checksum, the contents must speak for themselves.
        reseal(&mut damaged);
        let Ok(model) = Model::from_bytes(&damaged) else { continue };
        assert!(model.fields().len() < 3 * model.conditions().len());
        if Forecaster::new(model.clone()).watch(&rules, &mut Matcher::new(&rules, Options::default())).is_ok()
            && model.task().source() == FULL
        {
            let mut run = Run::new(&model);
            run.push(&stream, 0..40);
            assert!(run.forecasts().all(|f| (0.0..=1.0).contains(&f.probability())));
            assert!(run.forecasts().last().unwrap().explain().starts_with("state"));
        }
    }
}

#[test]
fn a_model_refuses_a_changed_pattern_but_not_a_changed_layout() {
    let forecaster = Forecaster::new(Model::from_bytes(include_bytes!("full-v1.model")).unwrap());
    let watch = |text: &str| {
        let rules = Rules::parse(text).unwrap();
        forecaster.watch(&rules, &mut Matcher::new(&rules, Options::default()))
    };
    watch(&format!("# Tanks.\npattern Other {{ match Drain }}\n{}", FULL.replace("  ", "\n"))).unwrap();
    assert!(watch(&FULL.replace("90", "80")).unwrap_err().to_string().contains("train it again"));
}
