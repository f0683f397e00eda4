"""The supported forges, and the terms of each for messages and labels."""

from typing import Literal, NamedTuple

ForgeName = Literal["github", "gitlab"]


class ForgeTerms(NamedTuple):
    title: str
    program: str
    install_url: str
    request_noun: str
    request_flag: str
    request_prefix: str


FORGE_TERMS: dict[ForgeName, ForgeTerms] = {
    "github": ForgeTerms("GitHub", "gh", "https://cli.github.com", "pull request", "--pr", "PR #"),
    "gitlab": ForgeTerms("GitLab", "glab", "https://gitlab.com/gitlab-org/cli", "merge request", "--mr", "MR !"),
}
