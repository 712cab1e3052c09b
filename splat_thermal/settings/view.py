"""The settings of `view`."""

from dataclasses import dataclass

from splat_thermal.settings.colours import check_colours, colours_setting, end_setting
from splat_thermal.settings.export import UP_WORDS, UPS
from splat_thermal.settings.schema import one_of, required, setting, within


@dataclass
class ViewSettings:
    run: str | None = setting(None, "The folder that train wrote, or is writing", path=True)
    host: str = setting("127.0.0.1", "The address to listen on; 0.0.0.0 lets in anyone who can reach this machine")
    port: int = setting(8080, "The port to listen on, or the next free one after it")
    colours: str = colours_setting("inferno")
    low: float | None = end_setting("low")
    high: float | None = end_setting("high")
    up: str = setting("auto", UP_WORDS)
    device: str = setting("auto", "auto, cpu, cuda or cuda:N")

    def check(self) -> None:
        required("run", self.run, "FOLDER, the folder that train wrote")
        required("host", self.host, "ADDRESS, such as 127.0.0.1")
        within("port", self.port, 0, 65535)
        one_of("up", self.up, *UPS)
        check_colours(self.colours, self.low, self.high)
