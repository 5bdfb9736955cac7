// The build serves the npm package at this path.
import uPlot from "uplot";
export default uPlot;
