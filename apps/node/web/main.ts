import { mountDashboard } from "./kit.js";
import { ModelsSection } from "./models/model-list.js";
import { DustPage } from "./swarm/dust-page.js";
import { SwarmPage } from "./swarm/swarm-page.js";

mountDashboard([
  { path: "/models", label: "Models", component: ModelsSection },
  { path: "/swarm", label: "Swarm", component: SwarmPage },
  { path: "/dust", label: "Dust", component: DustPage },
]);
