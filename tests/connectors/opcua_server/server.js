// A plant's OPC UA server for the tests: node server.js PORT FOLDER. It prints "ready" when it listens.
import {
  DataType, MessageSecurityMode, OPCUACertificateManager, OPCUAServer, SecurityPolicy, StatusCodes,
} from "node-opcua";

const [port, folder] = process.argv.slice(2);
const server = new OPCUAServer({
  port: Number(port),
  host: "127.0.0.1",
  hostname: "127.0.0.1",
  securityModes: [MessageSecurityMode.None, MessageSecurityMode.SignAndEncrypt],
  securityPolicies: [SecurityPolicy.None, SecurityPolicy.Basic256Sha256],
  serverCertificateManager: new OPCUACertificateManager({rootFolder: `${folder}/pki`, automaticallyAcceptUnknownCertificate: false}),
  userCertificateManager: new OPCUACertificateManager({rootFolder: `${folder}/users`, automaticallyAcceptUnknownCertificate: true}),
  userManager: {isValidUser: (user, password) => user === "operator" && password === "sw0rdfish-42"},
  serverCapabilities: {operationLimits: {maxNodesPerRead: 3}},
});
await server.initialize();

const space = server.engine.addressSpace;
const plant = space.registerNamespace("urn:test:plant");
const unit = plant.addFolder(space.rootFolder.objects, {browseName: "Column"});

function tag(name, dataType, value, {status = StatusCodes.Good, accessLevel = "CurrentRead | CurrentWrite"} = {}) {
  const node = plant.addVariable({
    organizedBy: unit, nodeId: `s=${name}`, browseName: name, dataType, accessLevel, userAccessLevel: accessLevel,
  });
  node.setValueFromSource({dataType: DataType[dataType], value}, status);
  return node;
}

tag("SETPOINT", "Double", 42);
tag("BROKEN", "Double", 42, {status: StatusCodes.BadSensorFailure});
tag("UNSURE", "Double", 42, {status: StatusCodes.UncertainLastUsableValue});
tag("RUNNING", "Boolean", true);
tag("LOCKED", "Double", 1, {accessLevel: "CurrentRead"});
for (const name of ["VALUE", "LOWER", "UPPER", "WITH_QUALITY"]) tag(name, "Float", 0);
tag("STATUS", "String", "");
tag("GOOD", "Int16", 0);
tag("HEARTBEAT", "Int16", 0);
tag("BEAT", "Boolean", false);
tag("FLAG", "Boolean", true);
tag("VERDICT", "String", "");

// These hold their own time in seconds, so that a test can tell which value a row got.
function clock(name, everyMs, count) {
  const node = tag(name, "Double", 0);
  const set = (ms) => node.setValueFromSource({dataType: DataType.Double, value: ms / 1000}, StatusCodes.Good, new Date(ms));
  const now = Math.floor(Date.now() / everyMs) * everyMs;
  set(now - count * everyMs);
  space.installHistoricalDataNode(node, {maxOnlineValues: 100000});
  for (let left = count - 1; left >= 0; left--) set(now - left * everyMs);
  setInterval(() => set(Date.now()), everyMs);
}
clock("FAST", 250, 2600);
clock("SLOW", 7000, 100);

await server.start();
console.log("ready");
