from schedop.cli.main import main

raise SystemExit(main())
