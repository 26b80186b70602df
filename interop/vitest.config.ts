import { defineConfig } from "vitest/config";

const suite = (name: string, folder: string) => ({
  extends: true as const,
  test: { name, include: [`${folder}/**/*.test.ts`] },
});

export default defineConfig({
  test: {
    projects: [
      suite("interop", "tests"),
      suite("conformance", "conformance"),
      suite("browser", "browser"),
      suite("install", "install"),
    ],
    setupFiles: ["../vitest.setup.ts"],
    // Each file starts real peers, which want the machine to themselves.
    fileParallelism: false,
    // Peers, the hub and the registry fail now and then by themselves. The report marks each second try.
    retry: 1,
    testTimeout: 300_000,
    // The first run of a file may install its Python environment.
    hookTimeout: 1_200_000,
  },
});
