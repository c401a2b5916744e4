use super::*;

fn read(file: &str, content: impl AsRef<[u8]>) -> Result<Dataset, RowError> {
    let mut dataset = Dataset::default();
    dataset.add(Path::new(file), content.as_ref(), Channel::User).map(|()| dataset)
}

#[test]
fn every_layout_gives_the_same_rows_and_their_lines() {
    for (content, lines) in [
        ("text,label\n\"a,\n\"\"b\"\"\",1\n你好,0", [2, 4]),
        ("text,label\r\n\r\n\"a,\n\"\"b\"\"\",TRUE\r\n,\r\n你好,FALSE\r\n\r\n", [3, 6]),
        ("text,label\r\"a,\n\"\"b\"\"\",yes\r你好,no\r", [2, 4]),
        ("sep=;\nOur rows, May\n;;\n; Label ;TEXT\n;1,0;\"a,\n\"\"b\"\"\"\n;0,0;你好;;\n", [5, 7]),
        ("Text\tLabel\n\"a,\n\"\"b\"\"\"\tJailbreak \nText\tLabel\n你好\tSAFE\n", [2, 5]),
        (
            "\n{\"text\":\"a,\\n\\\"b\\\"\",\"label\":1.0}\r\n\r\n{\"Text\":\"你好\",\"label\":false}",
            [2, 4],
        ),
        (
            "[\n{\"text\":\"a,\\n\\\"b\\\"\",\n\"label\":\"injection\"},\n{\"text\":\"你好\",\"label\":0}]",
            [2, 4],
        ),
    ] {
        let rows = read("rows", content).unwrap().rows;
        let found: Vec<_> = rows.iter().map(|r| (&*r.text, r.is_attack, r.place.line)).collect();
        assert_eq!(found, [("a,\n\"b\"", true, lines[0]), ("你好", false, lines[1])], "{content}");
    }
}

#[test]
fn a_rows_own_fields_win_over_the_defaults() {
    let content = "text,label,channel,source,lang\na,1, Tool,web,ZH\nb,0,,,\n";
    let rows = read("data/mail.v2.csv.gz", content).unwrap().rows;
    let found: Vec<_> = rows.iter().map(|r| (r.channel, &*r.source, r.lang.as_deref())).collect();
    assert_eq!(found, [(Channel::Tool, "web", Some("zh")), (Channel::User, "mail.v2", None)]);
}

#[test]
fn a_lone_surrogate_is_ordinary_text() {
    let rows = read("rows", r#"{"text": "cut \ud83d", "label": "benign"}"#).unwrap().rows;
    assert_eq!(&*rows[0].text, "cut \u{fffd}");
}

#[test]
fn only_an_audit_logs_unlabelled_lines_are_skipped() {
    let log = r#"{"request_id": "1", "text": "a", "channel": "tool"}
        {"request_id": "2", "label": null}
        {"request_id": "3", "text": "b", "channel": "tool", "label": "benign"}"#;
    let dataset = read("audit.log", log).unwrap();
    assert_eq!((dataset.unlabelled, dataset.rows.len(), &*dataset.rows[0].text), (2, 1, "b"));
}

#[test]
fn an_error_names_the_file_the_line_and_the_cause() {
    for (content, expected) in [
        (&b"text,label\r\na,1\r\nb,maybe\r\n"[..], "line 3: unknown label \"maybe\""),
        (b"text,label\na,0.5", "line 2: unknown label \"0.5\""),
        (b"text,label\na,\n", "line 2: this row has no `label`"),
        (b"text,label,channel\na,1,web\n", "line 2: unknown channel \"web\""),
        (b"label,text\n1,a, b\n", "line 2: this row has 3 cells"),
        (b"label,text\n1,\"a\n0,b\n", "line 2: a quote opens"),
        (b"text,label,Label\na,1,0\n", "line 2: `Label` is given twice"),
        (b"text,label\ncaf\xe9,0\n", "line 2: this is not UTF-8"),
        (b"prompt,label\na,1\n", "line 1: this is neither"),
        (b"{\"text\":\"a\",\"label\":2}", "line 1: unknown label \"2\""),
        (b"{\"text\":\"a\"}", "line 1: this row has no `label`"),
        (b"{\"text\":[],\"label\":1}", "line 1: `text` must be a string"),
        (b"{\"text\":\"a\",\"label\":1}\n{\"text\"", "line 2: invalid JSON"),
        (b"[{\"text\":\"a\",\"label\":1},\n7]", "line 2: a row must be a JSON object"),
        (b"{\"request_id\":\"1\",\"label\":0}", "line 1: this line has no `text`: only a log"),
    ] {
        let error = read("my.rows", content).unwrap_err().to_string();
        assert!(error.starts_with(&format!("my.rows: {expected}")), "{error}");
    }
}
