export { type Deployment, openDeployment } from "./deployment.ts";
export { followDeployment, type FollowOptions, runOnDeployment } from "./follow.ts";
export { DEFAULT_ENVIRONMENT } from "./names.ts";
export { openProject, type Project } from "./project.ts";
