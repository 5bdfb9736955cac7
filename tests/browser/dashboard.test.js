// Each function that these modules export is a test. They share a browser, and nothing else.
import assert from "node:assert/strict";
import { after, describe, it } from "node:test";
import * as benchmarks from "./benchmarks.js";
import * as controls from "./controls.js";
import { launchBrowser, Scene } from "./harness.js";
import * as jobs from "./jobs.js";
import * as profiles from "./profiles.js";
import * as serving from "./serving.js";

const tests = { ...benchmarks, ...controls, ...jobs, ...profiles, ...serving };
const browser = await launchBrowser();

// The tests mostly wait, so there are more at once than cores.
describe("the dashboard", { concurrency: 3 }, () => {
  after(() => browser.close());
  for (const [name, test] of Object.entries(tests)) {
    it(name.replace(/[A-Z]/g, (letter) => ` ${letter.toLowerCase()}`), async () => {
      const scene = new Scene(browser);
      try {
        await scene.start();
        await test(scene);
      } finally {
        await scene.close();
      }
      assert.deepEqual(scene.complaints, []);
    });
  }
});
