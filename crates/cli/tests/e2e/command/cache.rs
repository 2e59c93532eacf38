//! The cache: the libraries in it reach the program, and a damaged file is replaced.

use std::path::{Path, PathBuf};
use std::{fs, thread};

use super::names_in;
use super::ptxas::ptx_alone;
use crate::support::{Finish, profile, run, scratch};

/// Each file and link, with its bytes or its target.
fn contents(folder: &Path) -> Vec<(PathBuf, Vec<u8>)> {
    let mut paths = Vec::from_iter(fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()));
    paths.retain(|path| !path.ends_with(".verified") && !path.ends_with(".lock"));
    paths.sort();
    let read = |path: PathBuf| match fs::read_link(&path) {
        Ok(target) => vec![(path, target.into_os_string().into_encoded_bytes())],
        Err(_) if path.is_dir() => contents(&path),
        Err(_) => vec![(path.clone(), fs::read(&path).unwrap())],
    };
    paths.into_iter().flat_map(read).collect()
}

#[test]
fn every_damaged_file_is_replaced() {
    let (cache, program) = (scratch(), ptx_alone());
    let cycles = || {
        let outcome = profile(&["--json", "-"], &program).env("SOFTWARP_CACHE", cache.path()).finish();
        outcome.expect_status(0).report()["launches"][0]["cycles"].clone()
    };
    let (expected, whole) = (cycles(), contents(cache.path()));
    for kind in ["compilers", "cuda", "lib", "plugins", "registers"] {
        assert!(whole.iter().any(|(path, _)| path.starts_with(cache.path().join(kind))), "{kind}");
    }
    let damages: [fn(&Path, &[u8]); 3] = [
        |path, bytes| fs::write(path, &bytes[..bytes.len().saturating_sub(1)]).unwrap(),
        // In place, with the same size and modification time.
        |path, bytes| {
            let modified = fs::metadata(path).unwrap().modified().unwrap();
            fs::write(path, vec![b'1'; bytes.len()]).unwrap();
            fs::File::open(path).unwrap().set_modified(modified).unwrap();
        },
        |path, _| fs::remove_file(path).unwrap(),
    ];
    for damage in damages {
        for (path, bytes) in &whole {
            if path.is_symlink() {
                fs::remove_file(path).and_then(|()| fs::write(path, bytes)).unwrap();
            }
            damage(path, bytes);
        }
        assert_eq!(cycles(), expected);
        assert!(contents(cache.path()) == whole);
    }
}

fn expect_preloaded_from(cache: &Path) {
    let mut command = run(&[], "sh");
    command.args(["-c", "cat /proc/self/maps"]).env("SOFTWARP_CACHE", cache);
    let maps = command.finish().expect_quiet_success().stdout;
    for file in ["libsoftwarp_preload.so", "libcudart.so.12", "libcudart.so.13", "libamdhip64.so.5", "libamdhip64.so.6"]
    {
        let is_mapped = |line: &str| line.contains(cache.to_str().unwrap()) && line.ends_with(file);
        assert!(maps.lines().any(is_mapped), "{file} in {}", cache.display());
    }
}

#[test]
fn any_cache_path_can_be_preloaded() {
    let root = tempfile::tempdir().unwrap();
    for name in ["plain", "with space", "a:b;c", "$LIB é"] {
        expect_preloaded_from(&root.path().canonicalize().unwrap().join(name));
    }
}

#[test]
fn racing_commands_leave_one_whole_folder_and_a_lost_part_is_replaced() {
    let root = scratch();
    let cache = root.path().canonicalize().unwrap();
    thread::scope(|scope| (0..4).for_each(|_| drop(scope.spawn(|| expect_preloaded_from(&cache)))));
    let [folder] = &names_in(&cache.join("lib"))[..] else { panic!("there is not one folder") };
    fs::remove_dir_all(cache.join("lib").join(folder).join("cuda12")).unwrap();
    expect_preloaded_from(&cache);
}

#[test]
fn the_users_own_loader_settings_are_kept() {
    let mut command = run(&[], "printenv");
    command.args(["LD_PRELOAD", "LD_LIBRARY_PATH", "ASAN_OPTIONS"]);
    command.env("LD_PRELOAD", "libm.so.6").env("LD_LIBRARY_PATH", "/mine").env("ASAN_OPTIONS", "mine=1");
    let told = command.finish().expect_quiet_success().stdout;
    let [preload, path, asan] = told.lines().collect::<Vec<_>>()[..] else { panic!("{told}") };
    assert!(preload.starts_with("libm.so.6:/") && path.contains("cuda12:/mine"), "{told}");
    assert_eq!(asan, "verify_asan_link_order=0:mine=1");
}
