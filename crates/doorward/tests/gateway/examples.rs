//! The examples, the YAML in the docs and the schema are true of today's binary.

use std::{
    fs,
    path::{Path, PathBuf},
};

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

fn files(folder: &str, extension: &str) -> Vec<(PathBuf, String)> {
    let paths = fs::read_dir(root().join(folder)).unwrap().map(|entry| entry.unwrap().path());
    let paths = paths.filter(|path| path.extension().is_some_and(|found| found == extension));
    paths.map(|path| (path.clone(), fs::read_to_string(path).unwrap())).collect()
}

#[test]
fn every_example_loads_without_a_warning() {
    let examples = files("examples", "yaml");
    assert!(examples.len() >= 5);
    for (path, yaml) in examples {
        assert_eq!(
            doorward_policy::load(&yaml, &root()).map(|loaded| loaded.warnings),
            Ok(Vec::new()),
            "{path:?}"
        );
    }
}

/// Another product's YAML is fenced as `yml`.
#[test]
fn every_yaml_block_in_the_docs_loads() {
    let mut count = 0;
    for (path, page) in [files("docs", "md"), files(".", "md")].concat() {
        for block in page.split("```yaml\n").skip(1).map(|rest| rest.split("```").next().unwrap()) {
            assert_eq!(doorward_policy::load(block, &root()).err(), None, "{path:?}:\n{block}");
            count += 1;
        }
    }
    assert!(count >= 5);
}

#[test]
fn the_published_schema_is_the_generated_one_and_the_reference_names_every_field() {
    let schema = doorward_policy::config::schema();
    let published = fs::read_to_string(root().join("docs/doorward.schema.json")).unwrap();
    assert!(
        published == format!("{schema:#}\n"),
        "run `doorward schema > docs/doorward.schema.json`"
    );

    let reference = fs::read_to_string(root().join("docs/configuration.md")).unwrap();
    let words: Vec<_> = reference.split(|c: char| !c.is_alphanumeric() && c != '_').collect();
    let types = schema["$defs"].as_object().unwrap().values().chain([&schema]);
    for field in types
        .filter_map(|definition| definition["properties"].as_object())
        .flat_map(|fields| fields.keys())
    {
        assert!(words.contains(&&**field), "docs/configuration.md lacks `{field}`");
    }
}
