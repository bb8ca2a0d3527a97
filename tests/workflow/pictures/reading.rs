//! Marks and words out of markup.

pub const RED: &str = "#D01C28";
pub const BLUE: &str = "#0072B2";
pub const ORANGE: &str = "#E69F00";
pub const INK: &str = "#1F2937";

/// An opening tag, with the text that follows it.
pub struct Tag {
    pub name: String,
    attributes: String,
    pub text: String,
}

impl Tag {
    pub fn get(&self, attribute: &str) -> &str {
        let value = self.attributes.split_once(&format!(" {attribute}=\"")).and_then(|(_, rest)| rest.split_once('"'));
        value.map_or("", |(value, _)| value)
    }

    pub fn number(&self, attribute: &str) -> f64 {
        self.get(attribute).parse().unwrap()
    }

    pub fn points(&self) -> Vec<(f64, f64)> {
        let pairs = self.get("points").split_whitespace().map(|pair| pair.split_once(',').unwrap());
        pairs.map(|(x, y)| (x.parse().unwrap(), y.parse().unwrap())).collect()
    }
}

pub struct Marks(pub Vec<Tag>);

impl Marks {
    pub fn of(markup: impl ToString) -> Marks {
        let tag = |piece: &str| {
            let (inside, text) = piece.split_once('>').unwrap();
            let (name, attributes) = inside.split_at(inside.find(' ').unwrap_or(inside.len()));
            let entities = [("&lt;", "<"), ("&gt;", ">"), ("&quot;", "\""), ("&apos;", "'"), ("&amp;", "&")];
            let text = entities.iter().fold(text.trim().to_owned(), |text, (from, to)| text.replace(from, to));
            Tag { name: name.to_owned(), attributes: attributes.to_owned(), text }
        };
        Marks(markup.to_string().split('<').skip(1).map(tag).collect())
    }

    pub fn named<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Tag> {
        self.0.iter().filter(move |tag| tag.name == name)
    }

    pub fn coloured<'a>(&'a self, name: &'a str, colour: &'a str) -> impl Iterator<Item = &'a Tag> {
        self.named(name).filter(move |tag| tag.get("fill") == colour || tag.get("stroke") == colour)
    }

    pub fn texts<'a>(&'a self, name: &'a str) -> Vec<&'a str> {
        self.named(name).map(|tag| &*tag.text).collect()
    }

    pub fn says(&self, words: &str) -> bool {
        self.0.iter().any(|tag| tag.text.contains(words))
    }

    /// The value at a position on the only horizontal axis.
    pub fn x_axis(&self) -> impl Fn(f64) -> f64 {
        self.axis("middle", "x", |value| value)
    }

    /// Likewise on the vertical axis, on which `map` of the value is linear. It gives that.
    pub fn y_axis(&self, map: fn(f64) -> f64) -> impl Fn(f64) -> f64 {
        self.axis("end", "y", map)
    }

    fn axis(&self, anchor: &str, coordinate: &str, map: fn(f64) -> f64) -> impl Fn(f64) -> f64 {
        let labels = self.named("text").filter(|tag| tag.get("text-anchor") == anchor);
        let ticks: Vec<(f64, f64)> =
            labels.filter_map(|tag| Some((tag.number(coordinate), map(tag.text.parse().ok()?)))).collect();
        assert!(ticks.len() >= 2, "{ticks:?}");
        let (first, last) = (ticks[0], ticks[ticks.len() - 1]);
        move |position| {
            let share = (position - first.0) / (last.0 - first.0);
            (1.0 - share) * first.1 + share * last.1
        }
    }
}
