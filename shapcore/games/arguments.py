"""Validation of the arguments that name players, groups and counts."""

import itertools
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from numbers import Integral
from typing import Any

import numpy as np

from shapcore.errors import InputError, suggest_name

type Player = str | int
type Players = int | Iterable[Player]
type Groups = Mapping[Any, Iterable[Player]] | Iterable[Iterable[Player]]

MAX_COLUMNS = 1_000_000


def parse_integer(name: str, number: object, minimum: int) -> int:
    """Return the argument `name` as an int. Integral floats such as 1e5 are accepted."""
    if isinstance(number, float) and number.is_integer():
        number = int(number)
    if isinstance(number, bool) or not isinstance(number, Integral) or int(number) < minimum:
        raise InputError(f"{name} must be a whole number of at least {minimum}, not {number!r}")
    return int(number)


def parse_players(players: Players) -> tuple[Player, ...]:
    """Return the player names in column order. A count n gives 0 to n − 1."""
    if isinstance(players, str | set | frozenset):
        raise InputError(
            f"players must be a count or a list of names in column order, not {players!r}"
        )
    if isinstance(players, np.ndarray):
        players = players.tolist()
    if not isinstance(players, Iterable):
        players = range(parse_integer("players", players, 1))
    names = tuple(itertools.islice(players, MAX_COLUMNS + 1))
    if not names:
        raise InputError("players is empty; give a count or at least one name")
    if len(names) > MAX_COLUMNS:
        raise InputError(f"players exceeds the limit of {MAX_COLUMNS:,}; merge some inside value")
    _check_names(names)
    return names


def _check_names(names: tuple[Player, ...]) -> None:
    try:
        counts = Counter(names)
    except TypeError as error:
        raise InputError(f"player names must be strings or integers ({error})") from error
    if len(counts) < len(names):
        duplicate = counts.most_common(1)[0][0]
        raise InputError(f"two players are named {duplicate!r}; give each a unique name")


def resolve_groups(
    players: tuple[Player, ...], groups: Groups
) -> tuple[tuple[Player, ...], np.ndarray]:
    """Return the names of the groups and ungrouped players, and each player's index in them."""
    if isinstance(groups, Mapping):
        columns = [_find_group_columns(members, players) for members in groups.values()]
        names = list(groups)
    elif isinstance(groups, Iterable):
        columns = [_find_group_columns(members, players) for members in groups]
        names = ["+".join(str(players[i]) for i in members) for members in columns]
    else:
        raise InputError(f"groups must map names to lists of players, not be {groups!r}")
    group_indices = np.full(len(players), -1)
    for group_index, members in enumerate(columns):
        for column in members:
            if group_indices[column] >= 0:
                raise InputError(f"groups lists the player {players[column]!r} twice; keep one")
            group_indices[column] = group_index
    ungrouped = np.flatnonzero(group_indices < 0)
    group_indices[ungrouped] = len(names) + np.arange(len(ungrouped))
    all_names = (*names, *(players[i] for i in ungrouped))
    _check_names(all_names)
    return all_names, group_indices


def _find_group_columns(members: Iterable[Player], players: tuple[Player, ...]) -> list[int]:
    if isinstance(members, str) or not isinstance(members, Iterable):
        raise InputError(f"a group must be a list of players, such as [{members!r}]")
    columns = find_player_indices("groups", members, players)
    if not columns:
        raise InputError("groups has an empty group; give it a player or remove it")
    return columns


def find_player_indices(
    argument: str, listed: Iterable[Player], players: tuple[Player, ...]
) -> list[int]:
    """Look up the players that `argument` lists by name or, if all names are text, by position."""
    index_by_name: dict[Player, int] = {name: index for index, name in enumerate(players)}
    if all(isinstance(name, str) for name in players):
        index_by_name.update({index: index for index in range(len(players))})
    indices = []
    for player in listed:
        if not isinstance(player, Hashable) or player not in index_by_name:
            hint = suggest_name(str(player), map(str, players))
            raise InputError(f"{argument} lists {player!r}, which is not a player; {hint}")
        index = index_by_name[player]
        if index_by_name.get(str(player), index) != index:
            raise InputError(
                f"{argument} lists {player}, which is one player's position and another's name; "
                f"write names as text, such as '{player}'"
            )
        indices.append(index)
    return indices
