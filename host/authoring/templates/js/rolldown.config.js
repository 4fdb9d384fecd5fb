// The build bundles src/ with its npm packages. These imports are the host's to fill.
export default { external: [/^triumvir:/] };
