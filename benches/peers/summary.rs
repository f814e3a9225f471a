//! The closing table: each headline ratio beside the project's goal for it.

/// A bound on a ratio.
#[derive(Clone, Copy)]
pub enum Goal {
    AtLeast(f64),
    AtMost(f64),
    None,
}

#[derive(Default)]
pub struct Summary {
    rows: Vec<String>,
}

impl Summary {
    /// `None` stands for a ratio that could not be measured.
    pub fn add(&mut self, measure: &str, ratio: Option<f64>, goal: Goal) {
        let (goal, is_met) = match goal {
            Goal::AtLeast(bound) => {
                (format!("at least {bound}x"), ratio.map(|ratio| ratio >= bound))
            }
            Goal::AtMost(bound) => (format!("at most {bound}x"), ratio.map(|ratio| ratio <= bound)),
            Goal::None => (String::new(), None),
        };
        let ratio = match ratio {
            None => "not measured".into(),
            Some(f64::INFINITY) => "the peer has none".into(),
            Some(ratio) => format!("{ratio:.2}x"),
        };
        let verdict = is_met.map_or("", |is_met| if is_met { "yes" } else { "no" });
        self.rows.push(format!("| {measure} | {ratio} | {goal} | {verdict} |"));
    }

    pub fn print(&self) {
        println!("\n| Measure | Ratio | Goal | Met |\n|---|---|---|---|\n{}", self.rows.join("\n"));
    }
}
