//! The environment variables that show what was compiled.

use std::fs;

use genjit::prelude::*;
use genjit::ErrorKind;

use crate::child::{files, in_child};

#[gen]
fn decay() {
    let x = sample!("x", Flat::new());
    factor!("weight", -2.75 * x.exp());
}

#[test]
fn listings_show_each_stage() {
    in_child("switches::listings_show_each_stage", &["GENJIT_DUMP"], |folder| {
        for _ in 0..2 {
            assert_eq!(decay().log_density(&choices! {}).unwrap().evaluate(&[0.0], &mut [0.0]), Ok(-2.75));
        }
        let [ir, clif, assembly, code] = ["ir", "clif", "s", "bin"].map(|extension| files(folder, extension));
        assert_eq!([&ir, &clif, &assembly, &code].map(Vec::len), [2, 1, 1, 1]);
        let text = |path| fs::read_to_string(path).unwrap();
        assert!(text(&ir[0]).contains("exp") && text(&ir[0]).contains("2.75"), "{}", text(&ir[0]));
        assert!(text(&clif[0]).contains("fmul") && text(&assembly[0]).contains("ret"));
        assert!(fs::read(&code[0]).unwrap().len() > 16);
    });
}

#[test]
fn a_folder_that_cannot_be_written_is_an_error() {
    in_child("switches::a_folder_that_cannot_be_written_is_an_error", &["GENJIT_DUMP"], |folder| {
        fs::write(folder, "in the way").unwrap();
        let error = infer!(decay()).unwrap_err();
        let names = |part: &str| error.to_string().contains(part);
        assert!(error.kind() == ErrorKind::Io && names("GENJIT_DUMP") && names(folder.to_str().unwrap()), "{error}");
        assert_eq!(fs::read_to_string(folder).unwrap(), "in the way");
    });
}

#[test]
#[cfg(target_os = "linux")]
fn perf_gets_a_map_of_the_code() {
    in_child("switches::perf_gets_a_map_of_the_code", &["PERF_BUILDID_DIR"], |_| {
        let path = format!("/tmp/perf-{}.map", std::process::id());
        fs::create_dir(&path).unwrap();
        let refused = decay().log_density(&choices! {});
        fs::remove_dir(&path).unwrap();
        assert!(refused.is_err_and(|error| error.kind() == ErrorKind::Io && error.to_string().contains(&path)));

        let _density = decay().log_density(&choices! {}).unwrap();
        let map = fs::read_to_string(&path).unwrap();
        fs::remove_file(&path).unwrap();
        let [start, len, name] = map.split_whitespace().collect::<Vec<_>>()[..] else { panic!("{map}") };
        let [start, len] = [start, len].map(|number| u64::from_str_radix(number, 16).unwrap());
        assert!(name.starts_with("genjit::") && len > 16, "{map}");
        assert!(crate::generated_code().iter().any(|pages| pages.start <= start && start + len <= pages.end));
    });
}
