from platojax.cli import main

raise SystemExit(main())
