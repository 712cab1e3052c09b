"""viser's server, kept to the people it is meant for."""

import logging
import socket
from contextlib import redirect_stdout
from io import StringIO
from ipaddress import ip_address
from urllib.parse import urlsplit

import viser

from splat_thermal.errors import InputError

LOCAL_NAMES = "localhost", "127.0.0.1", "::1"


class Server(viser.ViserServer):
    def __init__(self, host: str, port: int) -> None:
        try:  # viser would take a wrong address for a busy port, and wait for ever.
            family, *_, address = socket.getaddrinfo(host, 0, type=socket.SOCK_STREAM)[0]
            socket.create_server(address, family=family).close()
        except (OSError, UnicodeError) as error:
            raise InputError(f"Cannot listen on host={host}: it is not an address of this machine.") from error
        self.loopback = ip_address(address[0]).is_loopback
        logging.getLogger("websockets").setLevel(logging.CRITICAL)  # It logs a traceback for each idle connection.
        with redirect_stdout(StringIO()):  # It prints a box of addresses, however quiet it is told to be.
            super().__init__(host, port, "splat_thermal", verbose=False)
        self.gui.configure_theme(control_width="large", show_logo=False, show_share_button=False)
        self.gui.main_panel.dock_right()
        self.scene.configure_environment_map(None)
        self.scene.set_up_direction("-y")

    @property
    def url(self) -> str:
        host = "localhost" if self.get_host() in ("0.0.0.0", "::") else self.get_host()
        return f"http://{f'[{host}]' if ':' in host else host}:{self.get_port()}"

    def request_share_url(self, verbose: bool = True) -> None:
        """Never: it would open a tunnel to a public host."""

    def trusts(self, client: viser.ClientHandle) -> bool:
        """Browsers let any site's page open a websocket to this machine, so only our own page is answered."""
        connection = self._websock_server._live_connections.get(client.client_id)
        if connection is None or connection.request is None:
            return False
        origin, host = (connection.request.headers.get(name, "") for name in ("Origin", "Host"))
        ours = not self.loopback or urlsplit(f"//{host}").hostname in (*LOCAL_NAMES, self.get_host())
        return ours and urlsplit(origin).netloc == host
