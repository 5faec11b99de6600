from reviewdesk.cli import main

main(prog_name="reviewdesk")
