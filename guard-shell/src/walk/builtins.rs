//! The shell's own commands, and how they change its state.

use super::Walker;
use super::world::{End, World};
use crate::programs::{self, Arguments};
use crate::syntax::is_name;
use crate::{Result, UNKNOWN};

/// Those that change nothing that is followed here.
const OTHERS: &str = ": [ bg bind break caller compgen complete continue declare dirs disown echo enable \
    export false fg hash help history jobs kill local printf pwd readonly return shopt test times true type \
    typeset ulimit umask unalias wait";

impl Walker<'_> {
    /// Nothing if the command is no builtin.
    pub(super) fn builtin(
        &mut self,
        words: &[String],
        mut world: World,
        input: &str,
    ) -> Result<Option<End>> {
        let Some((name, args)) = words.split_first() else {
            return Ok(Some(End::either(vec![world], "")));
        };
        let operands = |valued| Arguments::leading(args, valued).operands;
        let mut output = String::new();
        match name.as_str() {
            "cd" => return Ok(Some(self.change_folder(operands("").first().copied(), world))),
            "pushd" | "popd" => {
                let mut stack = world.get("DIRSTACK").unwrap_or_default().to_vec();
                let to = match (name.as_str(), operands("").first()) {
                    ("pushd", Some(to)) => {
                        stack.push(world.here());
                        to.to_string()
                    }
                    _ => stack.pop().unwrap_or(UNKNOWN.into()),
                };
                world.set("DIRSTACK", stack);
                return Ok(Some(self.change_folder(Some(&to), world)));
            }
            "exit" => return Ok(Some(End::default())),
            "eval" => return self.script(&operands("").join(" "), world, input).map(Some),
            "source" | "." if !args.is_empty() => {
                return self.script_file(&args[0], world, input).map(Some);
            }
            "command" if Arguments::leading(args, "").has("-v -V") => {
                output = args.last().map_or(String::new(), |it| format!("{it}\n"));
            }
            "command" | "builtin" | "exec" => {
                let words = &args[args.len() - operands("-a").len()..];
                return self.command(words, world, input).map(Some);
            }
            "trap" | "alias" => {
                let bodies: Vec<&str> = match operands("")[..] {
                    [body, _, ..] if name == "trap" => vec![body],
                    ref all => all.iter().filter_map(|it| Some(it.split_once('=')?.1)).collect(),
                };
                for body in bodies.into_iter().filter(|it| *it != "-") {
                    self.script(body, world.clone(), "")?;
                }
            }
            "read" | "mapfile" | "readarray" | "getopts" => {
                let given = Arguments::leading(
                    args,
                    if name == "read" { "-a -d -i -n -N -p -t -u" } else { "-d -n -s -u" },
                );

                let value = if programs::is_listing(input) {
                    input.lines().next().unwrap_or_default().into()
                } else {
                    UNKNOWN.to_string()
                };
                for name in given
                    .values("-a")
                    .chain(given.operands.iter().copied())
                    .chain(["REPLY", "MAPFILE", "OPTARG"])
                {
                    world.set(name, [value.clone()]);
                }
            }
            "unset" => operands("").iter().for_each(|name| world.set(name, [String::new()])),
            "let" => self.count(&args.join(" "), &mut world),
            "shift" => {
                let (all, count) = (
                    world.get("@").unwrap_or_default(),
                    args.first().map_or(Ok(1), |it| it.parse()),
                );
                match count {
                    Ok(count) => world.set("@", all.get(count..).unwrap_or_default()),
                    Err(_) => world.forget("@"),
                }
            }
            "set" => {
                let given = operands("-o");
                if given.first().is_some_and(|it| !it.starts_with('+'))
                    || args.contains(&"--".into())
                {
                    world.set("@", &args[args.len() - given.len()..]);
                }
            }
            "printf" if args.len() > 2 && args[0] == "-v" && is_name(&args[1]) => {
                world.set(&args[1], [programs::output(name, &args[2..], input, "")]);
            }
            "echo" | "printf" | "pwd" => {
                output = programs::output(name, args, input, &world.here())
            }
            _ if OTHERS.split(' ').any(|it| it == name) => {}
            _ => return Ok(None),
        }
        Ok(Some(End::either(vec![world], output)))
    }

    /// It can fail, and leave the shell where it is, unless the folder is known to be there.
    fn change_folder(&mut self, to: Option<&str>, world: World) -> End {
        let value = |name| self.variable(name, &world).map_or(UNKNOWN.into(), |it| it.concat());
        let to = match to {
            None => value("HOME"),
            Some("-") => value("OLDPWD"),
            Some(to) => to.into(),
        };
        let (mut moved, mut stayed) = (world.clone(), world.clone());
        stayed.is_unlikely = true;
        moved.set("OLDPWD", [world.here()]);
        moved.enter(&to);
        let is_there =
            !moved.is_lost && (moved.folder.is_dir() || self.made.contains(&*moved.folder));
        End {
            passed: vec![moved],
            failed: if is_there { Vec::new() } else { vec![stayed] },
            output: String::new(),
        }
    }
}
