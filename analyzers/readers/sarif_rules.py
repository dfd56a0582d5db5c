"""The rules of a SARIF run (2.1.0, section 3.49), and how a result refers to one (3.27.5 to 3.27.7, 3.52)."""

import re
from typing import NamedTuple

import msgspec
from msgspec import Raw

from analyzers.readers.documents import Json, as_list, as_object, as_objects, as_text, item_at

# Every finding carries its rule. Beyond this size the rule's help pages are left behind.
MAX_RULE_BYTES = 8192

_CWE = re.compile(r"\bcwe[-_/ :]{0,2}(\d{1,6})\b", re.IGNORECASE)
_LABELS = ("Type", "family", "category")


class Rule(NamedTuple):
    id: str | None
    level: str
    cwes: tuple[int, ...]
    labels: str
    messages: Json
    json: Raw


class Rules:
    def __init__(self, tool: Json, taxonomies: list[Json]) -> None:
        self._driver = as_object(tool.get("driver")) or tool
        self._extensions = as_list(tool.get("extensions"))
        self._taxonomies = taxonomies
        self._named: dict[str, Json] = {}
        for component in reversed([self._driver, *as_objects(self._extensions), *taxonomies]):
            for rule in reversed(as_objects(component.get("rules") or component.get("taxa"))):
                self._named.update((rule[key], rule) for key in ("id", "guid") if as_text(rule.get(key)))
        self._known: dict[tuple[int, str], Rule] = {}

    def of(self, result: Json) -> Rule:
        """The result's rule. Its indexes are replaced by `ruleId`."""
        reference, index = as_object(result.pop("rule", None)), result.pop("ruleIndex", None)
        given = result.get("ruleId", reference.get("id"))
        name = str(given) if type(given) is int else as_text(given)
        component = self._component(as_object(reference.get("toolComponent")))
        rule = item_at(as_list(component.get("rules")), reference.get("index", index))
        if not rule or (name and not name.startswith(as_text(rule.get("id")))):
            names = (name, as_text(reference.get("guid")), name.rpartition("/")[0])
            rule = next((self._named[key] for key in names if key in self._named), {})
        key = (id(rule) if rule else 0, name)
        if key not in self._known:
            self._known[key] = self._read(rule, name or as_text(rule.get("id")), component)
        if self._known[key].id:
            result["ruleId"] = self._known[key].id
        return self._known[key]

    def _component(self, reference: Json) -> Json:
        if not reference:
            return self._driver
        extensions = as_objects(self._extensions)
        named = (each for each in extensions for key in ("guid", "name") if each.get(key, 0) == reference.get(key))
        return item_at(self._extensions, reference.get("index")) or next(named, self._driver)

    def _read(self, rule: Json, name: str, component: Json) -> Rule:
        targets = [as_object(link.get("target")) for link in as_objects(rule.get("relationships"))]
        properties = as_object(rule.get("properties"))
        cwes = self.taxa_cwes(targets) + property_cwes(properties)
        words = [rule.get("name"), *as_list(properties.get("tags"))]
        labels = " ".join([*filter(None, map(as_text, words)), property_labels(properties)])
        messages = as_object(component.get("globalMessageStrings")) | as_object(rule.get("messageStrings"))
        encoded = msgspec.json.encode(rule or None)
        if len(encoded) > MAX_RULE_BYTES:
            encoded = msgspec.json.encode({key: value for key, value in rule.items() if key != "help"})
        level = as_text(as_object(rule.get("defaultConfiguration")).get("level"))
        return Rule(name or None, level, cwes, labels, messages, Raw(encoded))

    def taxa_cwes(self, references: list[Json]) -> tuple[int, ...]:
        """The CWEs among references to taxa, whose indexes are replaced by names."""
        cwes: list[int] = []
        for reference in references:
            component = as_object(reference.get("toolComponent"))
            taxonomy = item_at(self._taxonomies, component.pop("index", None))
            taxon = item_at(as_list(taxonomy.get("taxa")), reference.pop("index", None))
            if "name" in taxonomy:
                component.setdefault("name", taxonomy["name"])
            if "id" in taxon:
                reference.setdefault("id", taxon["id"])
            prefix = "CWE-" if as_text(component.get("name")).lower() == "cwe" else ""
            cwes += text_cwes(prefix + as_text(reference.get("id")))
        return tuple(cwes)


def text_cwes(text: str) -> tuple[int, ...]:
    return tuple(map(int, _CWE.findall(text)))


def property_cwes(properties: Json) -> tuple[int, ...]:
    """Tags, or a `cwe` that is a number, a name, or a list of either or of objects with a name."""
    given = properties.get("cwe", properties.get("CWE"))
    values = [as_object(value).get("name", value) for value in as_list(given) or [given]]
    names = [f"CWE-{value}" for value in values if type(value) in (str, int)]
    return text_cwes(" ".join([*names, *map(as_text, as_list(properties.get("tags")))]))


def property_labels(properties: Json) -> str:
    return " ".join(properties[key] for key in _LABELS if as_text(properties.get(key)))
