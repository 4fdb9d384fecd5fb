//! A workflow's parameters.

use super::*;
use crate::world::assert_has;

const WORKFLOW: &str = "iter = 'r'\nparams.who = {}\nparams.how.default = 'warmly'\n\
    params.notes.kind = 'files'\n[[task]]\nid = 'a'\nagent = 'echo'\ntext = 'Greet {{who}} {{ how }} {{else}}'\n";

#[test]
fn values_fill_the_text_once_and_stay_with_their_iteration() {
    let world = World::new();
    world.write("w.toml", WORKFLOW);
    world.run("run w.toml --param who={{how}}").exits(0).says("Greet {{how}} warmly {{else}}");
    world.run("resume r").exits(0);
    world.run("run w.toml --param who=Bo").exits(2).says("other parameters");
}

#[test]
fn mistakes_are_refused_before_anything_changes() {
    let world = World::new();
    for (more, flags, expected) in [
        ("", "", "needs the parameter `who`"),
        ("", "--param whom=x", "it takes how=VALUE, notes=VALUE, who=VALUE"),
        ("", "--param who=a --param who=b", "given twice"),
        ("", "--param who=a --param notes=absent", "cannot read the notes"),
        ("inputs = ['who']", "", "is no parameter for files"),
        ("title = '{{notes}}'", "", "stands for files"),
    ] {
        world.write("w.toml", format!("{WORKFLOW}{more}"));
        world.run(&format!("run w.toml {flags}")).exits(2).says(expected);
    }
    world.write("w.toml", format!("params.notes.default = '..'\n{WORKFLOW}"));
    assert_has(&world.run("plan w.toml").exits(2).err, "only the caller chooses which files");
    assert_eq!(world.git("branch --list iter/*"), "");
}
