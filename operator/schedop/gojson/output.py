"""The base of the models that commands print with `-o json`."""

import json

from pydantic import BaseModel, ConfigDict
from pydantic.alias_generators import to_camel


class JsonOutput(BaseModel):
    """A command's JSON output. Fields are printed in camelCase, and a released field is never renamed or removed."""

    model_config = ConfigDict(alias_generator=to_camel, validate_by_name=True, defer_build=True)

    def text(self) -> str:
        return json.dumps(self.model_dump(by_alias=True), indent=2) + "\n"
