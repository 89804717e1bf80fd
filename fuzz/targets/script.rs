//! The simulator's scripts.
#![no_main]

// The file alone, which spares building the simulator's TLS with instrumentation.
#[expect(dead_code)]
#[path = "../../simulator/src/script.rs"]
mod script;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Ok(mut script) = text.parse::<script::Script>().map_err(|error| error.to_string()) else { return };
    for taken in 0..20 {
        _ = (script.step_after(taken), script.take_outage());
        let step = script.take_step();
        assert_eq!(step.to_string().parse::<script::Script>().expect("a step reads back").take_step(), step);
    }
});
