from greenroom.cli import main

raise SystemExit(main())
