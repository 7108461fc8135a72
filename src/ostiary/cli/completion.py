"""`ostiary completion`: prints the script that makes a shell complete commands and flags."""

import argparse

from ostiary.cli.flags.parser import FlagParser

EXAMPLES = """examples:
  source <(ostiary completion bash)      in ~/.bashrc
  source <(ostiary completion zsh)       in ~/.zshrc, after compinit
  ostiary completion fish | source       in ~/.config/fish/config.fish"""


def configure(parser: FlagParser) -> None:
    parser.add("shell", choices=("bash", "zsh", "fish"), metavar="SHELL", help="bash, zsh or fish")


def run(arguments: argparse.Namespace) -> int:
    from argcomplete.shell_integration import shellcode

    print(shellcode(["ostiary"], shell=arguments.shell))
    return 0
