from orelight_ground.cli import main

main()
