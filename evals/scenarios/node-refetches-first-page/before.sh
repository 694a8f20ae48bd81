exec node portal.js
