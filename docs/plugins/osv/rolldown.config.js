// The build bundles src/ with the SDK and its npm packages.
export { default } from "./sdk/bundle.js";
