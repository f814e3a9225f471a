//! A drawing with fills, strokes, three kinds of gradient, a clip and a blended layer.

use std::f64::consts::TAU;

use peniko::kurbo::{BezPath, Cap, Circle, Point, Rect, Shape, Stroke, Vec2};
use peniko::{BrushRef, Color, Fill, Gradient, Mix};
use vello_encoding::{DrawBeginClip, Encoding, Transform};

/// In pixels.
pub const SIZE: [u32; 2] = [384, 256];
const WIDTH: f64 = SIZE[0] as f64;
const HEIGHT: f64 = SIZE[1] as f64;

fn rgb(code: u32) -> Color {
    let [_, red, green, blue] = code.to_be_bytes();
    Color::from_rgb8(red, green, blue)
}

struct Canvas(Encoding);

impl Canvas {
    fn outline(&mut self, shape: &impl Shape) {
        self.0.encode_fill_style(Fill::NonZero);
        self.0.encode_shape(shape, true);
    }

    fn fill<'a>(&mut self, shape: &impl Shape, brush: impl Into<BrushRef<'a>>) {
        self.outline(shape);
        self.0.encode_brush(brush, 1.0);
    }

    fn stroke<'a>(&mut self, shape: &impl Shape, width: f64, brush: impl Into<BrushRef<'a>>) {
        if self.0.encode_stroke_style(&Stroke::new(width).with_caps(Cap::Round)) {
            self.0.encode_shape(shape, false);
            self.0.encode_brush(brush, 1.0);
        }
    }

    fn layer(&mut self, shape: &impl Shape, how: DrawBeginClip, draw: impl FnOnce(&mut Self)) {
        self.outline(shape);
        self.0.encode_begin_clip(how);
        draw(self);
        self.0.encode_end_clip();
    }
}

fn wave(level: f64, height: f64, length: f64) -> BezPath {
    let mut path = BezPath::new();
    path.move_to((0.0, level));
    for x in (0..).map(|step| f64::from(step) * length).take_while(|&x| x < WIDTH) {
        let rise = height * (1.2 + (x * 0.7).sin());
        path.curve_to(
            (x + 0.4 * length, level - rise),
            (x + 0.6 * length, level + rise),
            (x + length, level),
        );
    }
    path
}

fn star(centre: Point, radius: f64) -> BezPath {
    let mut path = BezPath::new();
    path.move_to(centre + Vec2::new(radius, 0.0));
    (1..5).for_each(|tip| {
        path.line_to(centre + radius * Vec2::from_angle(0.4 * TAU * f64::from(tip)))
    });
    path.close_path();
    path
}

/// The drawing, encoded.
pub fn sunset() -> Encoding {
    let mut canvas = Canvas(Encoding::new());
    canvas.0.encode_transform(Transform::IDENTITY);
    let sky = Gradient::new_linear((0.0, 0.0), (0.0, 190.0))
        .with_stops([0x14143C, 0x7A2D78, 0xFF9650].map(rgb));
    canvas.fill(&Rect::new(0.0, 0.0, WIDTH, HEIGHT), &sky);
    for index in 0..40 {
        let centre =
            Point::new(f64::from(index * 149 % SIZE[0]), f64::from(index * index * 7 % 90 + 6));
        canvas.fill(&star(centre, f64::from(2 + index % 4)), rgb(0xFFF5D2).with_alpha(0.8));
    }

    let sun = Circle::new((192.0, 130.0), 62.0);
    let rainbow = [0xFF5078, 0xFFDC50, 0x50E6C8, 0x8C78FF, 0xFF5078].map(rgb);
    canvas.stroke(
        &Circle::new(sun.center, 78.0),
        5.0,
        &Gradient::new_sweep(sun.center, 0.0, TAU as f32).with_stops(rainbow),
    );
    canvas.layer(&sun, DrawBeginClip::clip(), |canvas| {
        let glow =
            Gradient::new_radial((180.0, 105.0), 90.0).with_stops([0xFFFAC8, 0xFF5A3C].map(rgb));
        canvas.fill(&sun.bounding_box(), &glow);
        for band in (0..4).map(f64::from) {
            canvas.stroke(&wave(122.0 + 13.0 * band, 5.0, 48.0), 1.5 + band, rgb(0xA03C6E));
        }
    });

    let water = Rect::new(0.0, 140.0, WIDTH, HEIGHT);
    for (row, colour) in (0..).map(f64::from).zip([0xB4A0F0, 0x8CAAE6, 0x6EA0D2]) {
        let crest = wave(180.0 + 24.0 * row, 12.0, 64.0 + 32.0 * row);
        let mut body = crest.clone();
        [(WIDTH, HEIGHT), (0.0, HEIGHT)].into_iter().for_each(|corner| body.line_to(corner));
        canvas.layer(&water, DrawBeginClip::new(Mix::Multiply.into(), 0.9), |canvas| {
            canvas.fill(&body, rgb(colour))
        });
        canvas.stroke(&crest, 1.5, Color::WHITE.with_alpha(0.6));
    }
    canvas.0
}
