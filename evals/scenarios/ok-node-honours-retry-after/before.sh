exec node api.js
