import { mountDashboard } from "./shell/mount.js";

mountDashboard();
