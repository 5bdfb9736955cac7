"""This comes last, since it takes the package away."""

KEPT = "/etc/millimon/millimon.env /var/lib/private/millimon"


def test_remove_keeps_settings_and_history_and_purge_does_not(node):
    node.service.enable()

    node.run("dpkg --remove millimon")

    assert node.service.show("MainPID") == "0"
    node.run(f"test ! -e {node.service.SOCKET}; ls -d {KEPT}")

    node.purge()

    assert node.attempt(f"ls -d {KEPT}").output == ""
