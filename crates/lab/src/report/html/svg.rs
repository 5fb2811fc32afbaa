//! The few shapes that the charts are made of. An image needs no style sheet, so it can stand alone.

use highkey_print::html::markup;

pub(super) const WIDTH: f64 = 900.0;
pub(super) const INK: &str = "#1f2933";
pub(super) const FAINT: &str = "#616e7c";
pub(super) const GRID: &str = "#e7ebee";

/// A colour for each tenth of fill: warm where space is wasted, and blue where it is used.
pub(super) const FILL_COLOURS: [&str; 10] = [
    "#6b1616", "#9c2a1c", "#c4431f", "#e0672a", "#ee8f3a", "#f2bb57", "#b5cf86", "#62b5a0",
    "#2b8cb0", "#1b5c94",
];

/// A generous width for a character of a label.
const CHARACTER: f64 = 7.2;

#[derive(Clone, Copy)]
pub(super) enum Anchor {
    Start,
    Middle,
    End,
}

#[derive(Default)]
pub(super) struct Svg(String);

impl Svg {
    pub(super) fn rect(&mut self, (x, y): (f64, f64), (width, height): (f64, f64), colour: &str) {
        self.0 += &format!(
            r#"<rect x="{x:.1}" y="{y:.1}" width="{width:.1}" height="{height:.1}" fill="{colour}"/>"#
        );
    }

    /// Strokes a path.
    pub(super) fn path(&mut self, data: &str, width: f64, colour: &str) {
        self.0 +=
            &format!(r#"<path d="{data}" fill="none" stroke="{colour}" stroke-width="{width}"/>"#);
    }

    /// Strokes a path with dashes and gaps of these lengths.
    pub(super) fn dashed(&mut self, data: &str, colour: &str, dashes: &str) {
        self.0 += &format!(
            r#"<path d="{data}" fill="none" stroke="{colour}" stroke-width="2.5" stroke-dasharray="{dashes}"/>"#
        );
    }

    pub(super) fn text(&mut self, (x, y): (f64, f64), anchor: Anchor, colour: &str, text: &str) {
        let (anchor, text) = (["start", "middle", "end"][anchor as usize], markup(text));
        self.0 += &format!(
            r#"<text x="{x:.1}" y="{y:.1}" text-anchor="{anchor}" fill="{colour}">{text}</text>"#
        );
    }

    /// A line that starts with a name in bold.
    pub(super) fn caption(&mut self, (x, y): (f64, f64), name: &str, detail: &str) {
        let (name, detail) = (markup(name), markup(detail));
        self.0 += &format!(
            "\n<text x=\"{x:.1}\" y=\"{y:.1}\" fill=\"{FAINT}\">\
             <tspan font-weight=\"bold\" fill=\"{INK}\">{name}</tspan><tspan dx=\"10\">{detail}</tspan></text>"
        );
    }

    /// Swatches with their names from `y` down, on as many lines as they need. Returns their bottom.
    pub(super) fn legend<'a>(
        &mut self,
        mut y: f64,
        keys: impl Iterator<Item = (&'a str, &'a str)>,
    ) -> f64 {
        let mut x = 0.0;
        for (name, colour) in keys {
            let width = 30.0 + CHARACTER * name.chars().count() as f64;
            if x > 0.0 && x + width > WIDTH {
                (x, y) = (0.0, y + 20.0);
            }
            self.rect((x, y + 4.0), (11.0, 11.0), colour);
            self.text((x + 16.0, y + 14.0), Anchor::Start, INK, name);
            x += width;
        }
        y + 22.0
    }

    /// `description` is for those who cannot see the image.
    pub(super) fn finish(self, height: f64, description: &str) -> String {
        format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{WIDTH}\" height=\"{height}\" \
             viewBox=\"0 0 {WIDTH} {height}\" font-family=\"system-ui, sans-serif\" font-size=\"13\" \
             role=\"img\" aria-label=\"{}\"><rect width=\"100%\" height=\"100%\" fill=\"#fff\"/>{}</svg>",
            markup(description),
            self.0
        )
    }
}

/// A label cut to about `width`.
pub(super) fn fitted(label: &str, width: f64) -> String {
    match label.char_indices().nth((width / CHARACTER) as usize) {
        Some((end, _)) => format!("{}\u{2026}", &label[..end]),
        None => label.to_owned(),
    }
}
