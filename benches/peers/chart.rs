//! A bar chart of ratios, on a logarithmic scale about 1.

const WIDTH: f64 = 800.0;
const HEIGHT: f64 = 320.0;
const MARGIN: f64 = 48.0;
/// The axis runs from the inverse of this to this; longer bars are cut.
const RANGE: f64 = 4.0;

/// An SVG picture with one bar for each named ratio.
pub fn ratios(title: &str, bars: &[(&str, f64)]) -> String {
    let y = |ratio: f64| {
        HEIGHT / 2.0 + 12.0 - ratio.clamp(1.0 / RANGE, RANGE).log(RANGE) * (HEIGHT / 2.0 - 32.0)
    };
    let mut svg = format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {HEIGHT}" font-family="sans-serif" font-size="13">
<rect width="100%" height="100%" fill="#fff"/><text x="{MARGIN}" y="22">{title}</text>
"##
    );
    for ratio in [0.25, 0.5, 1.0, 2.0, 4.0] {
        let (y, right) = (y(ratio), WIDTH - 8.0);
        svg += &format!(
            r##"<path d="M{MARGIN} {y}H{right}" stroke="#ccc"/><text x="6" y="{}">{ratio}x</text>"##,
            y + 4.0
        );
        svg.push('\n');
    }
    let pitch = (WIDTH - MARGIN - 8.0) / bars.len() as f64;
    for (index, &(name, ratio)) in bars.iter().enumerate() {
        let (x, colour) = (
            MARGIN + pitch * (index as f64 + 0.5),
            if ratio <= 1.0 { "#2b6cb0" } else { "#dd6b20" },
        );
        svg += &format!(
            r#"<path d="M{x:.1} {}V{:.1}" stroke="{colour}" stroke-width="{:.1}"><title>{name}: {ratio:.2}x</title></path>"#,
            y(1.0),
            y(ratio),
            pitch * 0.8
        );
        svg.push('\n');
    }
    svg + "</svg>\n"
}
