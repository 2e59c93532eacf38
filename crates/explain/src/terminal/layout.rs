//! Text being laid out for a terminal.

use console::Style;
use textwrap::{Options, WordSeparator, WordSplitter};

const COLUMNS: std::ops::RangeInclusive<usize> = 60..=100;
const LABEL_COLUMNS: usize = 11;
const BAR_COLUMNS: usize = 10;

pub struct Layout {
    pub columns: usize,
    has_colour: bool,
    text: String,
}

impl Layout {
    pub fn new(columns: usize, has_colour: bool) -> Self {
        Self { columns: columns.clamp(*COLUMNS.start(), *COLUMNS.end()), has_colour, text: String::new() }
    }

    pub fn finish(self) -> String {
        self.text
    }

    pub fn bold(&self, text: &str) -> String {
        self.styled(Style::new().bold(), text)
    }

    pub fn dim(&self, text: &str) -> String {
        self.styled(Style::new().dim(), text)
    }

    pub fn alarming(&self, text: &str) -> String {
        self.styled(Style::new().yellow().bold(), text)
    }

    fn styled(&self, style: Style, text: &str) -> String {
        style.force_styling(self.has_colour).apply_to(text).to_string()
    }

    /// A bar for a share from 0 to 1.
    pub fn bar(&self, share: f64) -> String {
        let filled = (share.clamp(0.0, 1.0) * BAR_COLUMNS as f64).round() as usize;
        self.styled(Style::new().cyan(), &"#".repeat(filled)) + &self.dim(&".".repeat(BAR_COLUMNS - filled))
    }

    pub fn blank(&mut self) {
        self.text.push('\n');
    }

    /// Cut where it does not fit.
    pub fn line(&mut self, text: &str) {
        self.text += crate::names::cut(text, self.columns).trim_end();
        self.blank();
    }

    /// Wrapped where it does not fit.
    pub fn paragraph(&mut self, indent: usize, text: &str) {
        let indent = " ".repeat(indent);
        self.wrapped(&indent, &indent, text);
    }

    /// A paragraph with a label in its margin.
    pub fn row(&mut self, label: &str, text: &str) {
        let first = format!("  {} ", self.bold(&format!("{label:LABEL_COLUMNS$}")));
        self.wrapped(&first, &" ".repeat(LABEL_COLUMNS + 3), text);
    }

    fn wrapped(&mut self, first: &str, rest: &str, text: &str) {
        let options = Options::new(self.columns).initial_indent(first).subsequent_indent(rest);
        let options = options.word_separator(WordSeparator::AsciiSpace).word_splitter(WordSplitter::NoHyphenation);
        self.text += &textwrap::fill(text, options);
        self.blank();
    }

    /// The first row is the heading. Cells align to the right, but for those of the columns in `text_columns`.
    pub fn table(&mut self, indent: usize, rows: &[Vec<String>], text_columns: &[usize]) {
        let widths = column_widths(rows);
        for (number, row) in rows.iter().enumerate() {
            let cells = row.iter().enumerate().map(|(column, cell)| {
                let side =
                    if text_columns.contains(&column) { console::Alignment::Left } else { console::Alignment::Right };
                console::pad_str(cell, widths[column], side, None)
            });
            let text = " ".repeat(indent) + cells.collect::<Vec<_>>().join("  ").trim_end();
            self.line(&if number == 0 { self.dim(&text) } else { text });
        }
    }
}

pub fn column_widths(rows: &[Vec<String>]) -> Vec<usize> {
    let width = |column: usize| rows.iter().map(|row| console::measure_text_width(&row[column])).max().unwrap_or(0);
    (0..rows.first().map_or(0, Vec::len)).map(width).collect()
}
