// The console is plain modules with no build step, so that building the broker needs only Go.
import { start } from './lib/router.js';

start();
