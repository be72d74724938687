"""Record what agent frameworks do, through their own hooks. Adapters only log events."""
