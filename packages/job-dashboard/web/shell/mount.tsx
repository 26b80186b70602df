import "@mantine/core/styles.css";
import "uplot/dist/uPlot.min.css";
import "./style.css";
import { type CSSVariablesResolver, createTheme, MantineProvider } from "@mantine/core";
import { QueryClientProvider } from "@tanstack/react-query";
import { createRoot } from "react-dom/client";
import { Router } from "wouter";
import { useHashLocation } from "wouter/use-hash-location";
import { JobsSection } from "../jobs/section.js";
import { queries } from "./api.js";
import { App, type Section } from "./app.js";
import logo from "./logo.svg";
import { SignInGate } from "./sign-in.js";

const theme = createTheme({
  primaryColor: "yellow",
  primaryShade: 5,
  autoContrast: true,
  defaultRadius: "md",
  cursorType: "pointer",
  components: { Modal: { defaultProps: { closeButtonProps: { "aria-label": "Close" } } } },
  headings: { fontWeight: "650" },
});

/** The library's own text colours are too faint. */
const colours: CSSVariablesResolver = () => ({
  variables: {},
  light: {
    "--mantine-color-dimmed": "#5f666d",
    "--mantine-color-anchor": "#8a5300",
    "--mantine-color-placeholder": "#7b838b",
    "--page-background": "#f5f6f8",
  },
  dark: {
    "--mantine-color-dimmed": "#a3a3a3",
    "--mantine-color-placeholder": "#8c8c8c",
    "--page-background": "#1a1a1a",
  },
});

/** Renders the page: the jobs, then `sections`. */
export function mountDashboard(sections: readonly Section[] = []): void {
  document.head.append(Object.assign(document.createElement("link"), { rel: "icon", href: logo }));
  createRoot(document.body.appendChild(document.createElement("div"))).render(
    <MantineProvider theme={theme} cssVariablesResolver={colours} defaultColorScheme="auto">
      <QueryClientProvider client={queries}>
        <SignInGate>
          <Router hook={useHashLocation}>
            <App sections={[{ path: "/jobs", label: "Jobs", component: JobsSection }, ...sections]} />
          </Router>
        </SignInGate>
      </QueryClientProvider>
    </MantineProvider>,
  );
}
