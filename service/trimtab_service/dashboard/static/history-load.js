// A history's way into the service: the files are sent once, and the service works through them by itself.

import { filesOf, modelPath, patiently, request } from "./api.js";
import { count } from "./format.js";
import { banner } from "./widgets.js";

const PATIENCE = 900_000;

/** Resolves once the service has stored the files. Until then, closing the page would lose them. */
export async function sendHistory(name, files, query) {
  const warn = (event) => event.preventDefault();
  const send = async () =>
    request("POST", modelPath(name, "/history"), {
      body: await filesOf(files),
      query: { lab_bytes: files.lab?.size, ...query },
      signal: AbortSignal.timeout(PATIENCE),
    });
  addEventListener("beforeunload", warn);
  try {
    return await patiently(send);
  } finally {
    removeEventListener("beforeunload", warn);
  }
}

/** What a program that sends a history in many requests has said of it. */
export function partialHistory(loading) {
  if (!loading) return null;
  const howFar = `${count(loading.done)} of ${count(loading.total)} rows have come`;
  return banner("notice", `The history is not complete: ${howFar}. If that does not grow, check what is sending it.`);
}
