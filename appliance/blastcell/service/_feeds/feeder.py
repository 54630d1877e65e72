"""The feeder role: a thread for each feed."""

import contextlib
import time
from collections.abc import Mapping
from functools import partial
from pathlib import Path

from imapclient.exceptions import IMAPClientError

from blastcell.config.feeds import Feed, FolderFeed
from blastcell.config.settings import Home, Settings
from blastcell.model.api import FeedState
from blastcell.model.display import name_to_text, one_line
from blastcell.model.errors import ApplianceError, BadInputError, TryLaterError
from blastcell.process.log import warn
from blastcell.service._feeds._folder import WatchedFolder
from blastcell.service._feeds._mailbox import Mailbox
from blastcell.service._feeds._submitting import FeedSubmitter
from blastcell.service._threads import run_until_one_fails
from blastcell.store.store import Store

_NOTED_EVERY = 60


def watched_folders(home: Home, feeds: Mapping[str, Feed]) -> list[Path]:
    """List the watched folders. Raise BadInputError if one is missing, or overlaps the data or another one."""
    found = list[Path]()
    for name, feed in feeds.items():
        if not isinstance(feed, FolderFeed):
            continue
        path = Path(feed.path).resolve()
        if not path.is_dir():
            raise BadInputError(f"feeds.{name}.path must name a folder, and {feed.path} is not one.")
        others = (home.store, home.rules, home.images, home.profiles, home.sockets, *found)
        if any(path.is_relative_to(other) or other.is_relative_to(path) for other in others):
            raise BadInputError(f"feeds.{name}.path overlaps Blastcell's own data, or another watched folder.")
        found.append(path)
    return [Path(feed.path) for feed in feeds.values() if isinstance(feed, FolderFeed)]


def _look(source: WatchedFolder | Mailbox) -> str | None:
    """Poll a feed once, and return an error message if that failed."""
    try:
        source.look()
    except PermissionError as error:
        return f"The group blastcell must be able to read and write the folder: {error.strerror}."
    except (OSError, ApplianceError, BadInputError, TryLaterError, IMAPClientError) as error:
        return one_line(name_to_text(str(error)), 300) or type(error).__name__
    return None


def _serve(store: Store, settings: Settings, name: str, feed: Feed) -> None:
    submitter = FeedSubmitter(store, settings, name, feed.priority)
    source = WatchedFolder(feed, submitter) if isinstance(feed, FolderFeed) else Mailbox(name, feed, submitter)
    noted = FeedState(name)
    while True:
        state = FeedState(name, time.time(), _look(source))
        if state.error and state.error != noted.error:
            warn("feed failed", feed=name, error=state.error)
        if state.error != noted.error or time.time() - (noted.looked_at or 0) > _NOTED_EVERY:
            noted = state
            with contextlib.suppress(ApplianceError):  # a locked database, or a full disk
                store.receipts.note_state(state)
        time.sleep(feed.poll_seconds)


def serve_feeds(store: Store, settings: Settings, feeds: Mapping[str, Feed]) -> None:
    """Poll each feed in a thread. Return when one fails, so that the supervisor restarts the role."""
    run_until_one_fails(partial(_serve, store, settings, name, feed) for name, feed in feeds.items())
