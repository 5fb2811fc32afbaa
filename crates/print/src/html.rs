//! The parts of a web page that has no script and nothing to fetch.
//!
//! Functions that take `content` escape it. Those that take `inner` expect finished markup.

pub use crate::escape::markup;
use crate::table::Table;

const HEAD: &str = concat!(
    r#"<!doctype html><html lang="en"><head><meta charset="utf-8">"#,
    r#"<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">"#,
    r#"<meta name="viewport" content="width=device-width, initial-scale=1">"#,
    "\n<style>\n",
    include_str!("style.css"),
    "</style>\n",
);

/// A whole page, of finished markup.
pub fn document(title: &str, inner: &[String]) -> String {
    let (title, body) = (text("title", title), inner.join("\n"));
    format!("{HEAD}{title}</head>\n<body><main>\n{body}\n</main></body></html>\n")
}

/// A table that scrolls if it is too wide.
pub fn table(table: &Table) -> String {
    let figures = table.figure_columns();
    let rows = table.rows.iter().enumerate().map(|(at, row)| {
        let tag = if at == 0 { "th" } else { "td" };
        let cells = row.iter().zip(&figures).map(|(cell, &is_figure)| match is_figure {
            true => classed(tag, "figure", &markup(cell)),
            false => text(tag, cell),
        });
        element("tr", &cells.collect::<String>()) + "\n"
    });
    classed("div", "scroll", &element("table", &rows.collect::<String>()))
}

/// A line in small print.
pub fn aside(content: &str) -> String {
    classed("p", "aside", &markup(content))
}

/// An element that holds text.
pub fn text(tag: &str, content: &str) -> String {
    element(tag, &markup(content))
}

/// An element that holds markup.
pub fn element(tag: &str, inner: &str) -> String {
    format!("<{tag}>{inner}</{tag}>")
}

/// The same, with a class.
pub fn classed(tag: &str, class: &str, inner: &str) -> String {
    format!("<{tag} class=\"{class}\">{inner}</{tag}>")
}
