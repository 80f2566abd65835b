"""The route of every profile, kept up to date from watch events."""

from schedop.routing.rules import RouteRule, Routes


class RouteTable:
    def __init__(self) -> None:
        self.rules: dict[str, RouteRule] = {}
        self._index: Routes | None = None

    def set(self, profile: str, rule: RouteRule | None) -> bool:
        """Store or remove a profile's rule, and return whether that changed anything.

        Pass the rule of the newest profile with that name, not the rule in the event: a re-created profile can be seen
        before the deletion of the profile that it replaced.
        """
        if rule == self.rules.get(profile):
            return False
        if rule:
            self.rules[profile] = rule
        else:
            del self.rules[profile]
        self._index = None
        return True

    @property
    def index(self) -> Routes:
        self._index = self._index or Routes(self.rules.values())
        return self._index
