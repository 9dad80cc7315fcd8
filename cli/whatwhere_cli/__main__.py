from whatwhere_cli.main import main

raise SystemExit(main())
