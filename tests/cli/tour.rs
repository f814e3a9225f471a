//! The listings in `docs/tour.md` are what its commands print.

use std::{env, fs};

use crate::Folder;

const PATH: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/tour.md");
const FENCE: &str = "```";

#[test]
fn the_tour_is_current() {
    let (folder, page) = (Folder::new(), fs::read_to_string(PATH).unwrap().replace("\r\n", "\n"));
    let mut commands = 0;
    let mut renew = |part: &str| {
        part.strip_prefix("wgsl\n").inspect(|source| folder.write("tour.wgsl", source));
        let Some(listing) = part.strip_prefix("console\n$ genlift ") else { return part.into() };
        let arguments = listing.lines().next().unwrap();
        let (code, out, errors) = folder.run(arguments);
        assert_eq!(code, Some(0), "{errors}");
        commands += 1;
        format!("console\n$ genlift {arguments}\n{}\n", (errors + &out).trim_end())
    };
    let current = page.split(FENCE).map(&mut renew).collect::<Vec<_>>().join(FENCE);
    assert_ne!(commands, 0);
    if env::var_os("GENLIFT_BLESS").is_some() {
        fs::write(PATH, current).unwrap();
    } else {
        assert!(current == page, "docs/tour.md is out of date; GENLIFT_BLESS=1 rewrites it");
    }
}
