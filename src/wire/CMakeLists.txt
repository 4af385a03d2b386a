shunt_layer(wire)
