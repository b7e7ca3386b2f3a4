// A provider on loopback whose people are in the groups that their login names: `operator` is in `operators`.
// Usage: node server.js PORT PRIVATE_KEY_FILE REDIRECT_URI

import { readFileSync } from "node:fs";
import Provider from "oidc-provider";

const [port, keyFile, backTo] = process.argv.slice(2);
const provider = new Provider(`http://127.0.0.1:${port}`, {
  clients: [{ client_id: "trimtab", client_secret: "only-for-these-tests", redirect_uris: [backTo] }],
  jwks: { keys: [JSON.parse(readFileSync(keyFile, "utf8"))] },
  claims: { openid: ["sub"], profile: ["preferred_username", "groups"] },
  pkce: { required: () => true },
  findAccount: (_, login) => ({
    accountId: login,
    claims: () => ({ sub: `id-of-${login}`, preferred_username: login, groups: ["staff", `${login}s`] }),
  }),
});
// Its own pages would fetch a font from elsewhere.
provider.use(async (context, next) => {
  await next();
  if (typeof context.body === "string") context.body = context.body.replace(/@import url\([^)]*\);/, "");
});
provider.listen(Number(port), "127.0.0.1");
