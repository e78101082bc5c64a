"""vtreat's variable treatments: one engine, behind the plain verbs and `pyrtemis.vtreat`."""
