SELECT enable_tenants();
