// The script of the page that `trimtab backtest --report` writes.

import { showBacktest } from "./backtest.js";

showBacktest(document.querySelector("main"), JSON.parse(document.querySelector("#backtest").textContent));
