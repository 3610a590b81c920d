'use strict';

const { configs } = require('@eslint/js');
const globals = require('globals');

module.exports = [
  configs.recommended,
  { languageOptions: { globals: { console: false, performance: false, process: false } } },
  { files: ['**/*.js'], languageOptions: { sourceType: 'commonjs' } },
  { files: ['console/web/**'], languageOptions: { sourceType: 'module', globals: globals.browser } },
  { files: ['test/console/**'], languageOptions: { globals: { ...globals.node, ...globals.browser } } },
];
