//! The runtime image, folders and jars.

use std::fs::{self, File};
use std::io::Write;

use weft_classfile::{ImageError, RuntimeImage, SearchPath};
use zip::write::{SimpleFileOptions, ZipWriter};

use crate::jdk::IMAGE;

#[test]
fn the_image_finds_classes_and_their_modules() {
    assert_eq!(IMAGE.find_class(b"java/sql/Date").unwrap().module, "java.sql");
    assert_eq!(IMAGE.module_of_package(b"java/util"), Some("java.base"));
    assert_eq!(IMAGE.module_of_package(b"java"), None);
    assert!(IMAGE.find_in("java.base", b"java/sql/Date").is_none());
    assert!((0..1000).all(|number| IMAGE.find_class(format!("java/lang/Missing{number}").as_bytes()).is_none()));
}

#[test]
fn a_bad_image_is_an_error() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("modules");
    assert!(matches!(RuntimeImage::open(&path), Err(ImageError::Unreadable { .. })));
    fs::write(&path, [0xcafe_dada_u32, 0x1_0000, 0, 9, 9, 9, 9].map(u32::to_ne_bytes).as_flattened()).unwrap();
    assert!(matches!(RuntimeImage::open(&path), Err(ImageError::Malformed(_))));
}

#[test]
fn a_search_path_is_searched_in_order() {
    let root = tempfile::tempdir().unwrap();
    let [folder, jar, missing] = ["classes", "classes.jar", "missing"].map(|name| root.path().join(name));
    fs::create_dir_all(folder.join("a")).unwrap();
    fs::write(folder.join("a/Both.class"), "folder").unwrap();
    fs::write(root.path().join("Outside.class"), "outside").unwrap();
    let mut writer = ZipWriter::new(File::create(&jar).unwrap());
    for name in ["a/Both.class", "a/Jar.class"] {
        writer.start_file(name, SimpleFileOptions::default()).unwrap();
        writer.write_all(b"jar").unwrap();
    }
    writer.finish().unwrap();

    let path = SearchPath::new([&missing, &folder, &jar]);
    let find = |name: &str| path.find_class(name.as_bytes()).unwrap().map(|found| (found.bytes, found.source));
    assert_eq!(find("a/Both"), Some((b"folder".into(), &*folder)));
    assert_eq!(find("a/Jar"), Some((b"jar".into(), &*jar)));
    assert_eq!([find("a/None"), find("../Outside")], [None, None]);
}
