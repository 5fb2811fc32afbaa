//! `highkey policies`: lists the split policies, their settings and the aliases.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use highkey_plugin::{Entry, Origin, Registry};
use highkey_print::{Table, write_json};
use serde::Serialize;

use crate::options::{Format, PluginOptions};
use crate::output;

const EXAMPLES: &str = "\
Examples:
  highkey policies
  highkey policies --plugin target/release/libmine.so";

/// List the split policies and their settings
#[derive(clap::Args, Debug)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// How to print the list
    #[arg(long, value_enum, default_value_t = Format::Table)]
    format: Format,
    #[command(flatten)]
    plugins: PluginOptions,
}

#[derive(Serialize)]
struct Listing {
    policies: Vec<Policy>,
    aliases: Vec<Alias>,
}

#[derive(Serialize)]
struct Policy {
    name: &'static str,
    description: &'static str,
    /// Absent for a policy that is built in.
    library: Option<String>,
    settings: Vec<Setting>,
}

#[derive(Serialize)]
struct Setting {
    name: &'static str,
    default: &'static str,
    help: &'static str,
}

#[derive(Serialize)]
struct Alias {
    name: &'static str,
    chain: &'static str,
    description: &'static str,
}

pub(crate) fn run(args: &Args) -> Result<ExitCode> {
    let listing = list(&args.plugins.registry()?);
    output::results(|out| match args.format {
        Format::Table => write_tables(out, &listing),
        Format::Json => write_json(out, &listing),
    })?;
    Ok(ExitCode::SUCCESS)
}

fn list(registry: &Registry) -> Listing {
    let policy = |Entry { definition, origin, .. }| Policy {
        name: definition.name(),
        description: definition.description(),
        library: matches!(origin, Origin::Library(_)).then(|| origin.to_string()),
        settings: (definition.settings().iter())
            .map(|setting| Setting {
                name: setting.name,
                default: setting.default,
                help: setting.help,
            })
            .collect(),
    };
    let aliases = registry.aliases().iter();
    Listing {
        policies: registry.policies().into_iter().map(policy).collect(),
        aliases: aliases
            .map(|alias| Alias {
                name: alias.name,
                chain: alias.chain,
                description: alias.description,
            })
            .collect(),
    }
}

fn write_tables(out: &mut dyn Write, listing: &Listing) -> io::Result<()> {
    let mut policies = Table::new(["policy", "what it does"]);
    let mut settings = Table::new(["setting, with its default", "meaning"]);
    for policy in &listing.policies {
        policies.push([policy.name, policy.description]);
        if let Some(library) = &policy.library {
            policies.push([String::new(), format!("from {library}")]);
        }
        for Setting { name, default, help } in &policy.settings {
            settings.push([&*format!("{}:{name}={default}", policy.name), help]);
        }
    }
    let mut aliases = Table::new(["alias", "chain"]);
    for alias in &listing.aliases {
        aliases.push([alias.name, &format!("{} ({})", alias.chain, alias.description)]);
    }
    writeln!(out, "{policies}\n{settings}\n{aliases}")?;
    writeln!(out, "A chain is written a,b:setting=value,./library.so and is closed by `default`.")
}
