import { connect } from "./service.js";

await connect(process.argv[2]);
console.log("answered");
