//! Draws the cold-start times as SVG.

use std::time::Duration;

use crate::meter::in_words;

const WIDTH: usize = 720;
const LABEL_WIDTH: usize = 150;
const LONGEST_BAR: f64 = 500.0;
const LINE: usize = 22;

pub struct Bar {
    pub group: String,
    pub subject: &'static str,
    pub time: Duration,
}

/// Each group has a scale of its own.
pub fn draw(bars: &[Bar]) -> String {
    let (mut shapes, mut y) = (String::new(), 0);
    for group in bars.chunk_by(|a, b| a.group == b.group) {
        y += LINE + 8;
        shapes +=
            &format!("<text x='12' y='{y}' font-weight='bold'>Cold start of {}</text>\n", group[0].group);
        let longest = group.iter().map(|bar| bar.time).max().unwrap_or_default();
        for Bar { subject, time, .. } in group {
            y += LINE;
            let length = (LONGEST_BAR * time.div_duration_f64(longest)).ceil() as usize;
            let colour = match *subject {
                "floor" => "#9aa5b1",
                "other" => "#d9822b",
                _ => "#1f6feb",
            };
            let (top, end, time) = (y - 13, LABEL_WIDTH + length + 6, in_words(*time));
            shapes += &format!(
                "<text x='24' y='{y}'>{subject}</text>\
                 <rect x='{LABEL_WIDTH}' y='{top}' width='{length}' height='16' fill='{colour}'/>\
                 <text x='{end}' y='{y}'>{time}</text>\n"
            );
        }
    }
    format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='{WIDTH}' height='{}' font-family='sans-serif' font-size='13'>\n\
         <rect width='100%' height='100%' fill='white'/>\n{shapes}</svg>\n",
        y + LINE
    )
}
