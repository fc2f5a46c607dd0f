"""The commands and their help. `--help` must be quick, so the work is imported only when it runs."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.shell_completion import CompletionItem

from cplx import __version__
from cplx.cli import options
from cplx.export.settings import FORMATS
from cplx.model import GROUPINGS

if TYPE_CHECKING:
    from cplx.cli.call import Call

_EXAMPLES = """\b
Examples:
  cplx demo                           explore a recorded incident
  sudo cplx                           this node's control plane
  cplx etcd.log kube-apiserver.log    these files, as one timeline
  cplx ssh://cp1 ssh://cp2 --sudo -f  follow two other nodes
  kubectl logs -f POD | cplx          a pipe
  cplx explain bundle.tar.gz          name the cause of each incident
  cplx top --by client --since 15m    who waited longest
  cplx export -l warn -o notes.jsonl  write warnings and worse
  cplx -q 'duration>500ms key:leases -client:kube-vip'

A SOURCE is a file, folder, glob, archive, -, journal:UNIT or ssh://[user@]host[:port][/path]. With none,
cplx finds this node's logs. `cplx view --help` lists the options; in the explorer, ? lists the keys.

Exit status: 0 done, 1 a source or the output failed, 2 a wrong call or query.
"""


class _ViewByDefault(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        is_own = bool(args) and (args[0] in self.commands or args[0] in ("--help", "-h", "--version"))
        keep = is_own or (not args and ctx.resilient_parsing)
        return super().parse_args(ctx, args if keep else ["view", *args])

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[CompletionItem]:
        if incomplete.startswith("-"):
            return super().shell_complete(ctx, incomplete) + view.shell_complete(ctx, incomplete)
        return super().shell_complete(ctx, incomplete) or [CompletionItem(incomplete, type="file")]


@click.group(
    cls=_ViewByDefault,
    epilog=_EXAMPLES,
    options_metavar="",
    subcommand_metavar="[COMMAND] [OPTIONS] [SOURCE]...",
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, message="cplx %(version)s")
def cplx() -> None:
    """Explore Kubernetes control-plane logs: what was slow or broken, when, for whom, and why."""


def _call(given: dict[str, Any]) -> "Call":
    from cplx.cli.call import Call

    return Call(**given).checked()


def _view(call: "Call", arguments: list[str]) -> int:
    if os.isatty(1):
        from cplx.cli.explore import explore

        return explore(call, arguments)
    from cplx.cli.export import export

    return export(call)


def _suggest_command(word: str) -> None:
    from difflib import get_close_matches

    from cplx.cli.console import say

    if close := get_close_matches(word, cplx.commands, 1, 0.75):
        say(f"{word} is taken for a file; did you mean `cplx {close[0]}`?")


@cplx.command()
@options.shared
@options.follow
def view(**given: Any) -> int:
    """Open the explorer (the default). Into a pipe or a file, acts as export."""
    call = _call(given)
    if call.sources and call.sources[0].isalpha() and not os.path.lexists(call.sources[0]):
        _suggest_command(call.sources[0])
    is_command = bool(call.sources) and call.sources[0] in cplx.commands
    return _view(call, ["view"] * is_command + call.arguments())


@cplx.command()
@options.without_sources
@click.option(
    "--path", "shows_path", is_flag=True, help="Print the recording's folder, for the other commands."
)
def demo(shows_path: bool, **given: Any) -> int:
    """Open the explorer on a recording of three injected faults."""
    package = Path(__file__).resolve().parent.parent
    folder = next(
        (path for parent in (package, package.parent) if (path := parent / "sample_logs").is_dir()), package
    )
    if shows_path:
        click.echo(folder)
        return 0
    call = _call(given | {"sources": tuple(sorted(map(str, folder.glob("*.log*"))))})
    return _view(call, ["demo", *call.arguments()[len(call.sources) :]])


@cplx.command(epilog="\b\nExample:\n  cplx export -q is:notable --since 1h --redact -o incident.md")
@options.shared
@options.follow
@click.option(
    "--format", "format_name", type=click.Choice(FORMATS), help="Default: by FILE's ending, else text."
)
@click.option(
    "-o", "output", metavar="FILE", type=click.Path(readable=False), help="Write here, not to stdout."
)
@click.option("--force", is_flag=True, help="Replace FILE if it exists.")
@click.option(
    "--redact", is_flag=True, help="Replace addresses, hosts and users; drop tokens and audit bodies."
)
def export(format_name: str | None, output: str | None, force: bool, redact: bool, **given: Any) -> int:
    """Write the filtered events."""
    from cplx.cli.export import export

    return export(_call(given), format_name, output, force=force, redact=redact)


@cplx.command(epilog="\b\nExample:\n  cplx keys 'schedular lease' etcd.log")
@click.argument("text")
@options.shared
@click.option("-n", "limit", type=click.IntRange(1), default=20, metavar="ROWS", help="Default 20.")
@options.as_json
def keys(text: str, limit: int, as_json: bool, **given: Any) -> int:
    """Find storage keys that match TEXT, typos forgiven."""
    from cplx.cli.reports.keys import report

    return report(_call(given), text, limit, as_json)


@cplx.command(epilog="\b\nExample:\n  cplx trace 795444422 /var/log/pods")
@click.argument("wanted", metavar="ID")
@options.shared
@options.as_json
def trace(wanted: str, as_json: bool, **given: Any) -> int:
    """Show one request through every layer, by trace id or audit id."""
    from cplx.cli.reports.trace import report

    return report(_call(given), wanted, as_json)


@cplx.command(epilog="\b\nExample:\n  cplx top --by client -q 'verb=list'")
@options.shared
@click.option("--by", type=click.Choice(GROUPINGS), default="key", help="Default key.")
@click.option("-n", "limit", type=click.IntRange(1), default=20, metavar="ROWS", help="Default 20.")
@options.as_json
def top(by: str, limit: int, as_json: bool, **given: Any) -> int:
    """Rank keys, clients, message patterns and more."""
    from cplx.cli.reports.top import report

    return report(_call(given), by, limit, as_json)


@cplx.command(epilog="\b\nExample:\n  ssh cp1 sudo cplx explain --since 2h")
@options.shared
@options.as_json
def explain(as_json: bool, **given: Any) -> int:
    """List incidents, each with its cause and the lines that show it."""
    from cplx.cli.reports.explain import report

    return report(_call(given), as_json)


@cplx.command()
@options.shared
@options.as_json
def sources(as_json: bool, **given: Any) -> int:
    """Say what was found, and what had to be guessed."""
    from cplx.cli.reports.sources import report

    return report(_call(given), as_json)
